import { useQuery } from "@tanstack/react-query";
import { Bell } from "lucide-react";
import { api, type Reply } from "../app/api.ts";
import { Section } from "../editor/section.tsx";
import { Badge } from "../ui/badge.tsx";
import { humanize } from "../ui/format.ts";
import { LIST, Row } from "../ui/list.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Text } from "../ui/text.tsx";
import { RelativeTime } from "../ui/time.tsx";
import { SettingsPage } from "./settings-page.tsx";

type Channel = Reply<typeof api.channels.list>["channels"][number];

export default function ChannelsPage() {
  const query = useQuery({ queryKey: ["channels"], queryFn: () => api.channels.list(), refetchInterval: 10_000 });
  return (
    <SettingsPage tab="Channels">
      <Loaded query={query}>
        {({ channels }) =>
          channels.length === 0 ? (
            <Empty title="No channel is set up" icon={Bell}>
              A channel tells people what waits for them. Only the config file can name one.
            </Empty>
          ) : (
            <Section title="Where people are told" note="These are changed in the config file.">
              <ul className={LIST}>
                {channels.map((channel) => (
                  <ChannelRow key={channel.name} {...channel} />
                ))}
              </ul>
            </Section>
          )
        }
      </Loaded>
    </SettingsPage>
  );
}

function ChannelRow({ name, type, last_sent_at, failure }: Channel) {
  const note = (
    <>
      {humanize(type)} ·{" "}
      {last_sent_at ? (
        <>
          Last sent <RelativeTime at={last_sent_at} />
        </>
      ) : (
        "Nothing sent yet"
      )}
      {failure && (
        <span className="block text-bad">
          First failed <RelativeTime at={failure.since} />: <Text>{failure.message}</Text>
        </span>
      )}
    </>
  );
  return (
    <Row title={name} note={note}>
      {failure && <Badge tone="bad">Failing</Badge>}
    </Row>
  );
}
