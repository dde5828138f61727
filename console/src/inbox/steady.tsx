import { type MouseEvent, type ReactNode, useEffect, useRef } from "react";

const SETTLE_MS = 500;

/** A live list can move under the pointer. A card that has just moved takes no click, as it was aimed at another. */
export function Steady({ children }: { children: ReactNode }) {
  const list = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const element = list.current as HTMLElement;
    const places = new WeakMap<HTMLElement, { top: number; timer?: number }>();
    const resizes = new ResizeObserver(() => {
      for (const card of element.querySelectorAll<HTMLElement>("[data-card]")) {
        const place = places.get(card) ?? { top: card.offsetTop };
        places.set(card, place);
        if (place.top === card.offsetTop) continue;
        place.top = card.offsetTop;
        card.dataset.moved = "";
        clearTimeout(place.timer);
        place.timer = window.setTimeout(() => delete card.dataset.moved, SETTLE_MS);
      }
    });
    resizes.observe(element);
    return () => resizes.disconnect();
  }, []);

  function dropSecondClick(event: MouseEvent): void {
    const button = (event.target as Element).closest("button");
    if (event.detail < 2 || !button || (button.closest("dialog") && button.type !== "submit")) return;
    event.stopPropagation();
    event.preventDefault();
  }

  return (
    <div
      ref={list}
      onClickCapture={dropSecondClick}
      className="relative space-y-4 *:data-moved:pointer-events-none [&_dialog]:pointer-events-auto"
    >
      {children}
    </div>
  );
}
