import { LoaderCircle } from "lucide-react";
import type { ComponentProps, ComponentType } from "react";
import { cx } from "./cx.ts";

const VARIANTS = {
  primary: "border-transparent bg-primary text-on-primary shadow-xs hover:brightness-95",
  secondary: "border-line-strong bg-surface shadow-xs hover:bg-sunken aria-pressed:bg-sunken",
  danger: "border-line-strong bg-surface text-bad shadow-xs hover:bg-bad-soft",
  ghost: "border-transparent text-muted hover:bg-sunken hover:text-ink aria-pressed:bg-sunken aria-pressed:text-ink",
};
const SIZES = { normal: "h-10 px-3 sm:h-8", small: "h-8 px-1.5 text-xs sm:h-7" };

interface Look {
  variant?: keyof typeof VARIANTS;
  size?: keyof typeof SIZES;
}

/** For a link that should look like a button. */
export const buttonClass = ({ variant = "secondary", size = "normal" }: Look = {}) =>
  cx(
    "inline-flex shrink-0 items-center justify-center gap-1.5 rounded-md border font-medium whitespace-nowrap disabled:opacity-50",
    VARIANTS[variant],
    SIZES[size],
  );

interface Props extends Look, ComponentProps<"button"> {
  /** With no children, give an `aria-label` too. */
  icon?: ComponentType<{ className?: string }>;
  busy?: boolean;
}

export function Button({ variant, size, icon, busy, disabled, className, children, ...rest }: Props) {
  const Icon = busy ? LoaderCircle : icon;
  return (
    <button
      type="button"
      title={rest["aria-label"]}
      disabled={disabled || busy}
      className={cx(buttonClass({ variant, size }), className)}
      {...rest}
    >
      {Icon && <Icon className={cx("size-4", busy && "animate-spin")} />}
      {children}
    </button>
  );
}
