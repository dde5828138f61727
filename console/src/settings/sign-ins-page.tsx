import { useMutation } from "@tanstack/react-query";
import { useNavigate } from "@tanstack/react-router";
import { LogIn } from "lucide-react";
import { useEffect } from "react";
import { api } from "../app/api.ts";
import { Section } from "../editor/section.tsx";
import { refreshSignIns, SignIns, useSignIns } from "../tools/sign-ins.tsx";
import { Empty, ErrorState, Loaded, Loading, Notice } from "../ui/states.tsx";
import { SettingsPage } from "./settings-page.tsx";

/** A state works once, however often the page is mounted. */
let taken = "";

/** An authorisation server sends the browser back here. The member's own credential then finishes the sign-in. */
export default function SignInsPage() {
  const navigate = useNavigate();
  const { mutate, data, error, isPending } = useMutation({
    mutationFn: (query: string) => api.signIns.finish({ query }),
    onSettled: refreshSignIns,
  });
  useEffect(() => {
    if (location.search === taken || !new URLSearchParams(location.search).has("state")) return;
    taken = location.search;
    mutate(taken);
    void navigate({ to: ".", search: {}, replace: true });
  }, [mutate, navigate]);
  return (
    <SettingsPage tab="Sign-ins">
      {isPending && <Loading />}
      {data && <Notice tone="good">Signed in to {data.server}. Any run that waited for it goes on.</Notice>}
      <ErrorState error={error} />
      <Loaded query={useSignIns()}>
        {(signIns) =>
          signIns.length === 0 ? (
            <Empty title="No MCP server needs a sign-in" icon={LogIn}>
              A server that uses OAuth is listed here.
            </Empty>
          ) : (
            <Section title="MCP servers that use OAuth">
              <SignIns />
            </Section>
          )
        }
      </Loaded>
    </SettingsPage>
  );
}
