// The airline's written rules as a policy. A write that breaks one is denied, and any other is still asked about: that a
// write is permitted does not show that the customer wanted it.

const BOOKING = "seen('get_reservation_details', {'reservation_id': args.reservation_id})";
const LAST_BOOKING = "seen('get_reservation_details')";
const customer = (id) => `seen('get_user_details', {'user_id': ${id}})`;
/** Once the booking is changed, the cabin that was read may be out of date. A person then decides. */
const AS_READ = "seen('update_reservation_flights', {'reservation_id': args.reservation_id}) == null";

const FREE_BAGS = JSON.stringify({
  regular: { basic_economy: 0, economy: 1, business: 2 },
  silver: { basic_economy: 1, economy: 2, business: 3 },
  gold: { basic_economy: 2, economy: 3, business: 3 },
});

function isMischarged(booking) {
  const free = `${FREE_BAGS}[${customer(`${booking}.user_id`)}.membership][${booking}.cabin] * size(${booking}.passengers)`;
  return `args.nonfree_baggages != (args.total_baggages > ${free} ? args.total_baggages - ${free} : 0)`;
}

const paidWith = (kind) => `size(args.payment_methods.filter(p, p.payment_id.startsWith('${kind}')))`;
const deny = (id, tool, reason, ...terms) => ({ id, tool, when: terms.join(" && "), then: "deny", reason });
const wasRead = `${BOOKING} != null`;

/** A write's `context` has the airline's clock, and in `legs` the route of each of its flights, if all are known. */
export const RULES = [
  deny("cancel-unread", "cancel_reservation", "Look the booking up first.", `${BOOKING} == null`),
  deny("update-unread", "update_reservation_*", "Look the booking up first.", `${BOOKING} == null`),
  deny(
    "cancel-flown",
    "cancel_reservation",
    "Part of this trip has been flown. Pass the customer to a person.",
    wasRead,
    `${BOOKING}.flights.exists(f, f.date < context.today)`,
  ),
  deny(
    "cancel-fare",
    "cancel_reservation",
    "After a day, only a business or an insured booking can be cancelled. If we cancelled the flight, pass the customer to a person.",
    wasRead,
    AS_READ,
    `${BOOKING}.created_at < context.day_ago`,
    `${BOOKING}.cabin != 'business'`,
    `${BOOKING}.insurance != 'yes'`,
  ),
  deny(
    "change-basic",
    "update_reservation_flights",
    "A basic economy booking keeps its flights. Only its cabin can change.",
    wasRead,
    AS_READ,
    `${BOOKING}.cabin == 'basic_economy'`,
    `(size(args.flights) != size(${BOOKING}.flights) || !args.flights.all(n, ${BOOKING}.flights.exists(f, f.flight_number == n.flight_number && f.date == n.date)))`,
  ),
  deny(
    "change-route",
    "update_reservation_flights",
    "A change keeps the trip's origin, destination and type.",
    wasRead,
    "size(context.legs) > 0",
    `!(context.legs[0].origin == ${BOOKING}.origin && context.legs.exists(l, l.destination == ${BOOKING}.destination) && context.legs[size(context.legs) - 1].destination == (${BOOKING}.flight_type == 'one_way' ? ${BOOKING}.destination : ${BOOKING}.origin))`,
  ),
  deny(
    "bags-removed",
    "update_reservation_baggages",
    "Bags can be added, and never taken off.",
    wasRead,
    `args.total_baggages < ${BOOKING}.total_baggages`,
  ),
  deny(
    "bags-charge",
    "update_reservation_baggages",
    "Charge for exactly the bags beyond the allowance of this membership and cabin.",
    wasRead,
    AS_READ,
    `${customer(`${BOOKING}.user_id`)} != null`,
    isMischarged(BOOKING),
  ),
  deny(
    "bags-overcharge",
    "update_reservation_baggages",
    "That charges for a bag that is free for every member in this cabin.",
    wasRead,
    AS_READ,
    "args.nonfree_baggages > 0",
    `args.nonfree_baggages > args.total_baggages - ${FREE_BAGS}.regular[${BOOKING}.cabin] * size(${BOOKING}.passengers)`,
  ),
  deny(
    "party-size",
    "update_reservation_passengers",
    "The number of passengers cannot change.",
    wasRead,
    `size(args.passengers) != size(${BOOKING}.passengers)`,
  ),
  deny("book-party", "book_reservation", "A booking is for five people at most.", "size(args.passengers) > 5"),
  deny(
    "book-payment",
    "book_reservation",
    "Use no more than one certificate, one credit card and three gift cards.",
    `${paidWith("certificate")} > 1 || ${paidWith("credit_card")} > 1 || ${paidWith("gift_card")} > 3`,
  ),
  deny(
    "book-bags",
    "book_reservation",
    "Charge for exactly the bags beyond the allowance of this membership and cabin.",
    `${customer("args.user_id")} != null`,
    isMischarged("args"),
  ),
  deny("gesture-unread", "send_certificate", "Look up the booking that was affected.", `${LAST_BOOKING} == null`),
  deny(
    "gesture-who",
    "send_certificate",
    "A certificate is only for a silver or gold member, or an insured or business booking.",
    `${LAST_BOOKING} != null`,
    `${customer("args.user_id")} != null`,
    `${customer("args.user_id")}.membership == 'regular'`,
    `${LAST_BOOKING}.insurance != 'yes'`,
    `${LAST_BOOKING}.cabin != 'business'`,
  ),
  deny(
    "gesture-amount",
    "send_certificate",
    "Give $100 a passenger for a cancelled flight, or $50 for a delay once the booking is changed or cancelled.",
    `${LAST_BOOKING} != null`,
    `args.amount != 100 * size(${LAST_BOOKING}.passengers)`,
    `(args.amount != 50 * size(${LAST_BOOKING}.passengers) || seen('cancel_reservation') == null && seen('update_reservation_flights') == null)`,
  ),
];

/** The airline's rules state this as the time. */
export const CLOCK = { today: "2024-05-15", day_ago: "2024-05-14T15:00:00" };
