// The shop: stands in for your own database or payment service. It knows nothing of Onceover.
import { mkdirSync } from "node:fs";
import { dirname } from "node:path";
import { DatabaseSync } from "@photostructure/sqlite";

const REFUNDED = "(SELECT coalesce(sum(cents), 0) FROM refunds WHERE order_id = orders.id)";
const SELECT_ORDER = `SELECT *, ${REFUNDED} AS refunded_cents FROM orders WHERE id = ?`;
const SELECT_REFUND = "SELECT id, cents FROM refunds WHERE reference = ?";
// One statement checks the balance and writes, so that nothing can come between the two.
const INSERT_REFUND = `
  INSERT INTO refunds (order_id, cents, reference)
  SELECT id, :cents, :reference FROM orders WHERE id = :id AND paid_cents - ${REFUNDED} >= :cents`;
// A refund is cancelled by its opposite, whose reference lets that happen only once.
const CANCEL_REFUND = `
  INSERT OR IGNORE INTO refunds (order_id, cents, reference)
  SELECT order_id, -cents, 'cancels ' || id FROM refunds WHERE id = ? AND order_id = ? AND cents > 0`;

export function openOrders(file) {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  const db = new DatabaseSync(file, { timeout: 1000 });
  db.exec(`
    CREATE TABLE IF NOT EXISTS orders (id TEXT PRIMARY KEY, customer TEXT, item TEXT, paid_cents INTEGER);
    CREATE TABLE IF NOT EXISTS refunds (id INTEGER PRIMARY KEY, order_id TEXT, cents INTEGER, reference TEXT UNIQUE);
    CREATE TABLE IF NOT EXISTS messages (order_id TEXT, text TEXT);
    INSERT OR IGNORE INTO orders VALUES
      ('1041', 'customer-17', 'Tea towels', 1800),
      ('1042', 'customer-23', 'Kettle', 12000),
      ('1043', 'customer-23', 'Espresso machine', 64000),
      ('1044', 'customer-31', 'Stand mixer', 34900),
      ('1045', 'customer-32', 'Blender', 8900),
      ('1046', 'customer-33', 'Oven gloves', 1600),
      ('1051', 'customer-35', 'Toaster', 4900),
      ('1052', 'customer-36', 'Toaster', 4900),
      ('1053', 'customer-40', 'Two toasters', 9800);
  `);

  // These functions hold on to `db`: with this binding, a statement that outlives its database crashes the process.
  const findRefund = (reference) => db.prepare(SELECT_REFUND).get(reference);
  return {
    find: (id) => db.prepare(SELECT_ORDER).get(id),
    findRefund,
    /** Undefined if the order has less than that left to refund. */
    refund(id, cents, reference) {
      const { changes } = db.prepare(INSERT_REFUND).run({ id, cents, reference });
      return changes > 0 ? findRefund(reference) : undefined;
    },
    /** False if the order has no such refund, or it was cancelled before. */
    cancelRefund: (id, refundId) => db.prepare(CANCEL_REFUND).run(refundId, id).changes > 0,
    message: (id, text) => void db.prepare("INSERT INTO messages VALUES (?, ?)").run(id, text),
  };
}
