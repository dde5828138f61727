import { fetchChat } from "@/lib/chat";
import { orderOf } from "@/lib/orders";
import { currentUser, USERS } from "@/lib/session";
import { signIn, signOut } from "./actions";
import { Chat } from "./chat";

// A chat's id is private to its actor, so every user can have the same one.
const CHAT_ID = "orders";

export default async function Page() {
  const user = await currentUser();
  if (!user) return <SignIn />;
  const history = await fetchChat(user, `/${CHAT_ID}/messages`);
  if (!history.ok) throw new Error(`The chat could not be read: ${await history.text()}`);
  const { messages } = await history.json();
  return (
    <main>
      <header>
        <h1>Order help</h1>
        <span className="note email">{user.email}</span>
        <form action={signOut}>
          <button type="submit" className="small">
            Sign out
          </button>
        </form>
      </header>
      <Chat key={user.id} id={CHAT_ID} history={messages} example={`Refund $40 of order ${orderOf(user.id)?.id}`} />
    </main>
  );
}

function SignIn() {
  return (
    <main>
      <form action={signIn} className="card sign-in">
        <h1>Order help</h1>
        <p className="note">This sign-in is a demo. It has no password, and anyone can be either customer.</p>
        {USERS.map(({ id, email }) => (
          <button key={id} type="submit" name="user" value={id}>
            Continue as {email}
          </button>
        ))}
      </form>
    </main>
  );
}
