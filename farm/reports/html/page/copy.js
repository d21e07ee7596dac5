// A button beside each command, which says every time whether it copied.

const SIGN_MILLISECONDS = 1500;

async function copyTextOf(code) {
  try {
    await navigator.clipboard.writeText(code.textContent);
    return true;
  } catch {
    // A page that is served without TLS has no navigator.clipboard.
    getSelection().selectAllChildren(code);
    return document.execCommand("copy");
  }
}

function addCopyButton(code) {
  const button = Object.assign(document.createElement("button"), { textContent: "Copy" });
  const sign = Object.assign(document.createElement("span"), { className: "sign", role: "status" });
  let timer;
  button.addEventListener("click", async () => {
    clearTimeout(timer);
    const copied = await copyTextOf(code);
    sign.replaceChildren(Object.assign(document.createElement("span"), {
      className: copied ? "good" : "bad",
      textContent: copied ? "Copied" : "Not copied. It is selected: copy it with the keyboard.",
    }));
    if (copied) timer = setTimeout(() => sign.replaceChildren(), SIGN_MILLISECONDS);
  });
  code.after(" ", button, " ", sign);
}

document.querySelectorAll("code.command").forEach(addCopyButton);
