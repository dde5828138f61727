"""Compiles a cell: a module that may await and return, and whose last expression is its value."""

import ast
import linecache

FILENAME = "<cell>"
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Return(BaseException):
    pass


class _RaiseReturns(ast.NodeTransformer):
    def _leave(self, node):
        return node

    visit_FunctionDef = visit_AsyncFunctionDef = visit_ClassDef = _leave

    def visit_Return(self, node):
        signal = ast.Call(ast.Name("__cell_return__"), [node.value or ast.Constant(None)])
        return ast.copy_location(ast.Raise(signal), node)

    def visit_Try(self, node):
        self.generic_visit(node)
        # A bare `except:` must not catch a return.
        node.handlers.insert(0, ast.ExceptHandler(ast.Name("__cell_return__"), None, [ast.Raise()]))
        return node


def _idle_function(tree):
    """The function that holds the cell's work, if nothing calls it."""

    def is_used(function):
        others = (node for each in tree.body if each is not function for node in ast.walk(each))
        return any(isinstance(node, ast.Name) and node.id == function.name for node in others)

    def only_declares(statement):
        if isinstance(statement, (*_FUNCTIONS, ast.ClassDef, ast.Import, ast.ImportFrom)):
            return True
        is_plain = not any(isinstance(node, ast.Call) for node in ast.walk(statement))
        is_docstring = statement is tree.body[0] and isinstance(statement, ast.Expr)
        return is_plain and (is_docstring or isinstance(statement, (ast.Assign, ast.AnnAssign)))

    functions = [each for each in tree.body if isinstance(each, _FUNCTIONS) and not each.decorator_list]
    if not functions or not all(map(only_declares, tree.body)):
        functions = [each for each in functions if each.name == "main"]
    return next((each for each in reversed(functions) if not is_used(each)), None)


def _refusal(function):
    call = f"{'await ' * isinstance(function, ast.AsyncFunctionDef)}{function.name}()"
    message = f"{function.name}() was never called, so it did not run. End the cell with {call}."
    error = ast.Call(ast.Name("RuntimeError"), [ast.Constant(message)])
    return ast.fix_missing_locations(ast.copy_location(ast.Raise(error), function))


def _compile(tree):
    return compile(tree, FILENAME, "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)


def compile_cell(source):
    linecache.cache[FILENAME] = (len(source), None, [line + "\n" for line in source.split("\n")], FILENAME)
    tree = ast.parse(source, FILENAME)
    if idle := _idle_function(tree):
        tree.body.append(_refusal(idle))
    if tree.body and isinstance(last := tree.body[-1], ast.Expr):
        target = ast.copy_location(ast.Name("__cell_value__", ast.Store()), last)
        tree.body[-1] = ast.copy_location(ast.Assign([target], last.value), last)
    try:
        return _compile(tree)
    except SyntaxError as error:
        if error.msg != "'return' outside function":
            raise
    return _compile(ast.fix_missing_locations(_RaiseReturns().visit(tree)))
