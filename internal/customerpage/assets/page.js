"use strict";

// A customer who is back from Stripe's portal need not press the button.
document.getElementById("return")?.submit();

// However the challenge ends, the server is told to ask Stripe.
const challenge = document.getElementById("challenge");
if (challenge) {
  const { key, secret, method } = challenge.dataset;
  const authenticate = async () => Stripe(key).confirmCardPayment(secret, { payment_method: method });
  authenticate().finally(() => challenge.submit());
}
