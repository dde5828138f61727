import { createRootRoute, createRoute, createRouter, Link, lazyRouteComponent } from "@tanstack/react-router";
import { Page } from "../ui/page.tsx";
import { Empty, ErrorState, Loading } from "../ui/states.tsx";
import { areas } from "./area.ts";
import { basePath } from "./session.ts";
import { Root } from "./shell.tsx";

const root = createRootRoute({ component: Root });

const routes = areas
  .flatMap(({ pages }) => Object.entries(pages))
  .map(([path, load]) => createRoute({ getParentRoute: () => root, path, component: lazyRouteComponent(load) }));

export const router = createRouter({
  routeTree: root.addChildren(routes),
  basepath: basePath || "/",
  defaultPreload: "intent",
  // Values stay text. By default an id made of digits would become a number.
  parseSearch: (query) => Object.fromEntries(new URLSearchParams(query)),
  stringifySearch(search) {
    const query = new URLSearchParams(Object.entries(search).filter(([, value]) => value)).toString();
    return query && `?${query}`;
  },
  defaultPendingComponent: () => <Loading />,
  defaultErrorComponent: ({ error }) => (
    <Page title="This page failed">
      <ErrorState error={error} onRetry={() => location.reload()} />
    </Page>
  ),
  defaultNotFoundComponent: () => (
    <Page title="Not found">
      <Empty title="There is no page at this address">
        <Link to="/" className="link">
          Go to the inbox
        </Link>
      </Empty>
    </Page>
  ),
});
