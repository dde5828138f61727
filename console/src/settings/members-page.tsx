import { Pencil, UserPlus } from "lucide-react";
import { useState } from "react";
import { includesRole } from "../../../src/core/model/roles.ts";
import { api, refresh } from "../app/api.ts";
import { ADMINS, useHasRole, useMe, useMembers, useNames } from "../app/me.ts";
import { ConfirmButton } from "../editor/confirm-button.tsx";
import { Section } from "../editor/section.tsx";
import { Badge } from "../ui/badge.tsx";
import { Button } from "../ui/button.tsx";
import { humanize } from "../ui/format.ts";
import { LIST, None, Row } from "../ui/list.tsx";
import { Paged } from "../ui/paged.tsx";
import { Loaded } from "../ui/states.tsx";
import { RelativeTime, useNow } from "../ui/time.tsx";
import { InviteDialog, type Member, MemberDialog } from "./member-dialogs.tsx";
import { SettingsPage } from "./settings-page.tsx";

export default function MembersPage() {
  const isAdmin = useHasRole(ADMINS);
  return (
    <SettingsPage tab="Members">
      <Members />
      {isAdmin && <Invites />}
    </SettingsPage>
  );
}

const inGroups = (groups: string[]) => (groups.length > 0 ? `In ${groups.join(", ")} · ` : "");

function Members() {
  const { user } = useMe();
  const isAdmin = useHasRole(ADMINS);
  const query = useMembers();
  const [dialog, setDialog] = useState<Member | "invite">();
  const shared = {
    known: [...new Set(query.data?.flatMap(({ groups }) => groups))],
    onClose: () => setDialog(undefined),
  };
  const actions = isAdmin && (
    <Button variant="primary" icon={UserPlus} onClick={() => setDialog("invite")}>
      Invite someone
    </Button>
  );
  function row(member: Member) {
    const { id, email, role, groups, created_at, oidc, is_suspended } = member;
    const note = (
      <>
        {inGroups(groups)}
        {oidc && "Single sign-on · "}Joined <RelativeTime at={created_at} />
      </>
    );
    return (
      <Row key={id} title={id === user.id ? `${email} (you)` : email} note={note}>
        <Badge tone={ADMINS.includes(role) ? "accent" : "neutral"}>{is_suspended ? "No access" : humanize(role)}</Badge>
        {isAdmin && includesRole(user.role, role) && (
          <>
            <Button
              variant="ghost"
              size="small"
              icon={Pencil}
              aria-label={`Change ${email}`}
              onClick={() => setDialog(member)}
            />
            <ConfirmButton
              verb="Remove"
              what={email}
              isSmall
              act={() => api.members.delete(id).then(() => refresh("members", "invites", "keys"))}
            >
              {id === user.id ? "You are" : "They are"} signed out at once. This also ends that member's API keys,
              invites, own secrets and grants.
              {oidc && " They can join again while your sign-in provider gives them a role."}
            </ConfirmButton>
          </>
        )}
      </Row>
    );
  }
  return (
    <Section title="People" note="Rules can ask them by email, group or role." actions={actions}>
      <Loaded query={query}>
        {(members) =>
          members.length > 0 ? (
            <ul className={LIST}>{members.map(row)}</ul>
          ) : (
            <None>Nobody has an account yet. Make your own with the setup link that the server prints.</None>
          )
        }
      </Loaded>
      {dialog === "invite" ? <InviteDialog {...shared} /> : dialog && <MemberDialog member={dialog} {...shared} />}
    </Section>
  );
}

function Invites() {
  const { user } = useMe();
  const [nameOf, now] = [useNames(), useNow()];
  return (
    <Section title="Invites" note="A link cannot be shown again. If one is lost, withdraw it and make another.">
      <Paged
        queryKey={["invites"]}
        read={(cursor) => api.invites.list({ cursor })}
        rowsOf={({ invites }) => invites}
        empty={<None>No invite is waiting to be used.</None>}
      >
        {(invites) => (
          <ul className={LIST}>
            {invites.map(({ id, email, role, groups, member_id, expires_at }) => (
              <Row
                key={id}
                title={email}
                note={
                  <>
                    {inGroups(groups)}From {nameOf(member_id)} · {Date.parse(expires_at) > now ? "Expires" : "Expired"}{" "}
                    <RelativeTime at={expires_at} />
                  </>
                }
              >
                <Badge>{humanize(role)}</Badge>
                {includesRole(user.role, role) && (
                  <ConfirmButton
                    verb="Withdraw"
                    what={`the invite of ${email}`}
                    isSmall
                    act={() => api.invites.delete(id).then(() => refresh("invites"))}
                  >
                    Its link stops working.
                  </ConfirmButton>
                )}
              </Row>
            ))}
          </ul>
        )}
      </Paged>
    </Section>
  );
}
