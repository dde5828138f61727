import { ChoiceField, LinesField, TextField } from "../editor/fields.tsx";
import { fieldOf, type Part, partOf } from "../editor/part.ts";
import { SecretField } from "../editor/secret-fields.tsx";
import { without } from "../editor/values.ts";

export function OAuthFields({ part }: { part: Part }) {
  const whole = fieldOf(part, "oauth");
  // With no key left, OAuth is still on.
  const set = (keys: Part["object"]) => whole.onChange(Object.keys(keys).length > 0 ? keys : true);
  const oauth = { ...partOf(part, "oauth"), onChange: set };
  const who = whole.value ? (oauth.object.per_member ? "member" : "workspace") : undefined;
  return (
    <>
      <ChoiceField
        label="OAuth sign-in"
        placeholder="None"
        hint={who && "Save it, and then sign in."}
        choices={[
          ["workspace", "One for the workspace"],
          ["member", "One for each member"],
        ]}
        value={who}
        onChange={(next) => {
          if (!next) return whole.onChange(undefined);
          set({ ...without(oauth.object, ["per_member"]), ...(next === "member" && { per_member: true }) });
        }}
      />
      {who && (
        <>
          <LinesField label="Scopes" placeholder="Those that the server asks for" {...fieldOf(oauth, "scopes")} />
          <TextField
            label="Client id"
            placeholder="Registered at each sign-in"
            suggestions={[]}
            {...fieldOf(oauth, "client_id")}
          />
          <SecretField label="Client secret" {...fieldOf(oauth, "client_secret")} />
        </>
      )}
    </>
  );
}
