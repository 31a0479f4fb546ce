// The functions that code-executor-mcp gives its scripts.

/** @typedef {{ name: string, description: string, parameters: unknown }} Schema */
/** @typedef {{ content?: { type: string, text?: string }[] }} Result */
/**
 * @typedef {object} Given
 * @property {Record<string, Record<string, { raw(params: unknown): Promise<Result> }>>} tools
 * @property {{ routes: Record<string, [string, string]>, schemas: Schema[] | null }} context
 */

// The block keeps these names from the script, which may also declare its own tools and context.
{
  const { tools, context } = /** @type {Given} */ (/** @type {unknown} */ (globalThis));

  /** @param {string} id @param {unknown} [params] */
  const callMCPTool = async (id, params) => {
    // A tool that is not allowed is still sent, for policy to refuse and record.
    const route = Object.hasOwn(context.routes, id) ? context.routes[id] : /^mcp__(.+?)__(.+)$/.exec(id)?.slice(1);
    if (!route) throw new TypeError(`${JSON.stringify(id)} is not of the form mcp__server__tool`);
    const result = await tools[route[0]][route[1]].raw(params);
    return result.content?.find((block) => block.type === "text")?.text ?? result;
  };

  const schemas = () => {
    if (!context.schemas) throw new Error("tools are listed only for a script that spells out the function's name");
    return context.schemas;
  };

  /** Gives the tools that hold any of the words, best first. @param {{ search?: string[] | string }} [options] */
  const discoverMCPTools = async (options) => {
    const words = [options?.search ?? []].flat().map((word) => word.toLowerCase());
    /** @param {string} text */
    const hits = (text) => words.filter((word) => text.toLowerCase().includes(word)).length;
    return schemas()
      .map((schema) => ({ schema, score: 2 * hits(schema.name) + hits(schema.description) }))
      .filter(({ score }) => score > 0 || words.length === 0)
      .sort((a, b) => b.score - a.score)
      .map(({ schema }) => schema);
  };

  /** @param {string} id */
  const getToolSchema = async (id) => schemas().find((schema) => schema.name === id) ?? null;

  /** @param {string} query */
  const searchTools = async (query, limit = 10) =>
    (await discoverMCPTools({ search: query.split(/\s+/).filter(Boolean) })).slice(0, limit);

  Object.assign(globalThis, { callMCPTool, discoverMCPTools, getToolSchema, searchTools });
}
