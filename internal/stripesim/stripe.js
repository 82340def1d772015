// A stand-in for Stripe.js. It has only confirmCardPayment, and a dialog in place of the bank's challenge.
"use strict";
{
  const endpoint = new URL("authenticate", document.currentScript.src);

  const challenge = () => new Promise((resolve) => {
    const dialog = document.createElement("dialog");
    dialog.innerHTML = `<form method="dialog"><p>This stands in for your bank's 3-D Secure.</p>
      <p><button value="approve">Approve</button></p><p><button value="refuse">Refuse</button></p></form>`;
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "approve"));
    document.body.append(dialog);
    dialog.showModal();
  });

  window.Stripe = (key) => ({
    async confirmCardPayment(secret, data) {
      if (!await challenge()) {
        return { error: { message: "We are unable to authenticate your payment method." } };
      }
      const body = new URLSearchParams({ key, client_secret: secret, payment_method: data.payment_method });
      const reply = await fetch(endpoint, { method: "POST", body });
      return reply.ok ? { paymentIntent: { status: "succeeded" } } : { error: { message: await reply.text() } };
    },
  });
}
