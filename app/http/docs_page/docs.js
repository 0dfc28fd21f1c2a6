// The description names a site's own actions, so where there are keys it is read with one.

const [form, field, trouble] = ["unlock", "key", "trouble"].map((id) => document.getElementById(id));

async function open(key) {
  const answer = await fetch("/openapi.json", { headers: key ? { authorization: `Bearer ${key}` } : {} });
  form.hidden = answer.status !== 401;
  if (answer.status === 401) {
    trouble.textContent = key ? "The service does not know that key." : "";
    return field.focus();
  }
  const content = await answer.json();
  if (!answer.ok) throw new Error(content.detail);
  trouble.textContent = "";
  const swagger = SwaggerUIBundle({
    spec: content,
    dom_id: "#swagger",
    deepLinking: true,
    validatorUrl: null,
    onComplete: () => key && swagger.preauthorizeApiKey("key", key),
  });
}

function report({ message }) {
  trouble.textContent = `Cannot read /openapi.json: ${message}`;
}

form.onsubmit = (event) => {
  event.preventDefault();
  open(field.value.trim()).catch(report);
};
open().catch(report);
