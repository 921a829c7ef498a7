// The API's routes, read from its OpenAPI document.
import { useLoaded } from "../lib/hooks.js";
import { html } from "../lib/ui.js";
import { Card, NotLoaded } from "../parts/basics.js";

function inputsOf({ parameters = [], requestBody }, schemas) {
  const given = requestBody?.content["application/json"].schema;
  const shape = given?.anyOf?.[0] ?? given;
  const body = shape?.$ref ? schemas[shape.$ref.split("/").at(-1)] : shape;
  const keys = Object.entries(body?.properties ?? {}).map(([name, { description }]) => ({
    name,
    description,
    in: "body",
    required: body.required?.includes(name),
  }));
  return [...keys, ...parameters.filter((parameter) => parameter.in !== "path")];
}

function Route({ route, schemas }) {
  const inputs = inputsOf(route, schemas);
  const input = ({ name, in: place, required, description }) => html`
    <div><dt class="code">${name}</dt><dd>In the ${place}${required && ", required"}. ${description}</dd></div>
  `;
  return html`
    <details class="route">
      <summary>
        <span class="tag">${route.method.toUpperCase()}</span><span class="code">${route.path}</span>
        <small>${route.description.replaceAll("`", "")}</small>
      </summary>
      ${inputs.length ? html`<dl class="facts">${inputs.map(input)}</dl>` : html`<small>It takes no input.</small>`}
    </details>
  `;
}

export function Reference() {
  const { data, error } = useLoaded("openapi.json");
  if (!data) return html`<${NotLoaded} error=${error} />`;
  const routes = Object.entries(data.paths).flatMap(([path, methods]) =>
    Object.entries(methods).map(([method, route]) => ({ ...route, path, method })),
  );
  const group = ([tag, members]) => html`
    <${Card} title=${tag}>
      <div>${members.map((route) => html`<${Route} route=${route} schemas=${data.components.schemas} />`)}</div>
    <//>
  `;
  return html`
    <div class="heading">
      <div>
        <h1>API</h1>
        <small>Version ${data.info.version}. The console uses nothing else. The OpenAPI document is at <code>/api/openapi.json</code>.</small>
      </div>
    </div>
    ${[...Map.groupBy(routes, ({ tags }) => tags[0])].map(group)}
  `;
}
