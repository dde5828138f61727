/** Runs inside QuickJS, from its source text. Its URL extension has both classes, but does not join them. */
export function installSearchParams(): void {
  const made = new WeakMap<URL, { search: string; params: URLSearchParams }>();

  function link(url: URL) {
    const linked = { search: url.search, params: new URLSearchParams(url.search) };
    for (const method of ["append", "delete", "set", "sort"] as const) {
      Object.defineProperty(linked.params, method, {
        value(...args: unknown[]) {
          Reflect.apply(URLSearchParams.prototype[method], linked.params, args);
          url.search = linked.params.toString();
          linked.search = url.search;
        },
      });
    }
    made.set(url, linked);
    return linked;
  }

  Object.defineProperty(URL.prototype, "searchParams", {
    get(this: URL) {
      const linked = made.get(this);
      return (linked?.search === this.search ? linked : link(this)).params;
    },
  });
}
