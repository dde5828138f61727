const NEAR_PIXELS = 80;

/** A ref for an element that grows. The page follows its end, unless the reader has scrolled up. */
export function stickToEnd(element: HTMLElement | null) {
  if (!element) return;
  const page = document.documentElement;
  let [isStuck, lastY] = [true, scrollY];
  function onScroll(): void {
    const isAtEnd = page.scrollHeight - scrollY - innerHeight < NEAR_PIXELS;
    isStuck = isAtEnd || (isStuck && scrollY >= lastY);
    lastY = scrollY;
  }
  const observer = new ResizeObserver(() => isStuck && scrollTo(0, page.scrollHeight));
  observer.observe(element);
  addEventListener("scroll", onScroll);
  return () => {
    observer.disconnect();
    removeEventListener("scroll", onScroll);
  };
}
