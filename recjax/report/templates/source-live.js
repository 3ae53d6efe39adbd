// The report's data, from the server that gave this page.

const source = {
  held: null,
  opensOn: null,
  async get(view, parameters = {}) {
    // Not a bare relative address: fetch refuses one that would inherit a user name and key from the page's.
    const url = new URL(
      `report/${view}?${new URLSearchParams(given(parameters))}`,
      location.origin + location.pathname,
    );
    const response = await fetch(url).catch(() => {
      throw new Error("The server does not answer. Check that recjax serve is still running.");
    });
    const answer = await response.json().catch(() => ({}));
    if (response.ok) return answer;
    const message = [answer.error, answer.message, answer.detail].find((each) => typeof each === "string");
    throw new Error(message ?? `The server answered with the status ${response.status}.`);
  },
};
