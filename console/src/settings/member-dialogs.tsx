import { useMutation } from "@tanstack/react-query";
import { useState } from "react";
import { api, type Reply, type Role, readAll, refresh, serverUrl } from "../app/api.ts";
import { NamesField } from "../editor/names-field.tsx";
import { withFields } from "../editor/problems.ts";
import { listIn, textIn } from "../editor/values.ts";
import { useVersionedSave } from "../editor/versioned-save.tsx";
import { FormDialog } from "../ui/dialog.tsx";
import { Field, Input } from "../ui/field.tsx";
import { formatTime } from "../ui/format.ts";
import { RoleField } from "./role-field.tsx";
import { ShownOnce } from "./shown-once.tsx";

export type Member = Reply<typeof api.members.list>["members"][number];

interface Place {
  role: Role;
  groups: string[];
}

interface Props {
  /** The groups that members are in already. */
  known: string[];
  onClose(): void;
}

interface PlaceProps extends Pick<Props, "known"> {
  place: Place;
  error: string | undefined;
  onChange(place: Place): void;
}

function PlaceFields({ place, known, error, onChange }: PlaceProps) {
  return (
    <>
      <RoleField role={place.role} onChange={(role) => onChange({ ...place, role })} />
      <NamesField
        label="Groups"
        placeholder="Such as finance"
        hint="A rule can ask a whole group."
        suggestions={known}
        value={place.groups}
        error={error}
        onChange={(groups) => onChange({ ...place, groups: listIn(groups).map(textIn) })}
      />
    </>
  );
}

export function InviteDialog({ known, onClose }: Props) {
  const [email, setEmail] = useState("");
  const [place, setPlace] = useState<Place>({ role: "approver", groups: [] });
  const invite = useMutation({
    mutationFn: () => api.invites.create({ email, ...place }),
    gcTime: 0,
    onSuccess: () => void refresh("invites"),
  });
  const { mutation, errorOf } = withFields(invite, ["email", "groups"]);
  if (invite.data) {
    const { token, expires_at } = invite.data;
    return (
      <ShownOnce
        title="Send them this link"
        label="Invite link"
        value={`${serverUrl}/#invite=${token}`}
        onClose={onClose}
      >
        Onceover sends no mail. The link works once, for {invite.data.email}, until {formatTime(expires_at)}.
      </ShownOnce>
    );
  }
  return (
    <FormDialog title="Invite someone" submit="Make the link" onSubmit={invite.mutate} {...{ mutation, onClose }}>
      <Field label="Email" error={errorOf("email")}>
        <Input
          type="email"
          required
          autoComplete="off"
          value={email}
          onChange={({ target }) => setEmail(target.value)}
        />
      </Field>
      <PlaceFields {...{ place, known }} error={errorOf("groups")} onChange={setPlace} />
    </FormDialog>
  );
}

const versioned = ({ role, groups, version }: Member) => ({ form: { role, groups }, version });

export function MemberDialog({ member, known, onClose }: Props & { member: Member }) {
  const [place, setPlace] = useState<Place>(versioned(member).form);
  const update = useVersionedSave({
    opened: versioned(member),
    draft: place,
    async read() {
      const now = (await readAll(api.members.list))
        .flatMap(({ members }) => members)
        .find(({ id }) => id === member.id);
      if (!now) throw new Error(`${member.email} is no longer a member.`);
      return versioned(now);
    },
    save: (form, base_version) => api.members.update(member.id, { ...form, base_version }),
    onDone: () => refresh("me", "members").then(onClose),
  });
  const { mutation, errorOf } = withFields(update, ["groups"]);
  return (
    <>
      <FormDialog title={member.email} submit="Save" onSubmit={update.mutate} {...{ mutation, onClose }}>
        <PlaceFields {...{ place, known }} error={errorOf("groups")} onChange={setPlace} />
        <p className="text-xs text-muted">Taking away a right or a group also revokes the grants that they gave.</p>
        {member.oidc && (
          <p className="text-xs text-muted">
            They use single sign-on. Their next sign-in sets their groups again, and their role if groups give roles.
          </p>
        )}
      </FormDialog>
      {update.conflict}
    </>
  );
}
