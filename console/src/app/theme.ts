import { createStore } from "./store.ts";

const KEY = "onceover:theme";

/** `light`, `dark` or `system`. */
export const theme = createStore(localStorage.getItem(KEY) ?? "system");

document.documentElement.dataset.theme = theme.get();
theme.subscribe(() => {
  localStorage.setItem(KEY, theme.get());
  document.documentElement.dataset.theme = theme.get();
});
