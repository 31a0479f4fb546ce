"""The functions that code-executor-mcp gives its scripts."""

from typing import Any


def _provide(scope: dict[str, Any]) -> None:
    # The script shares these globals, and may put its own in the place of any.
    tools, context, awaits = scope["tools"], scope["context"], scope["__awaits__"]

    def given(value: object) -> object:
        """Gives a value in the script's manner: as it is, or to be awaited."""

        async def later() -> object:
            return value

        return later() if awaits else value

    def text_of(result: dict[str, Any]) -> object:
        for block in result.get("content") or []:
            if block.get("type") == "text":
                return block.get("text")
        return result

    async def awaited_text_of(call: Any) -> object:
        return text_of(await call)

    def call_mcp_tool(tool_name: str, params: object = None) -> object:
        # A tool that is not allowed is still sent, for policy to refuse and record.
        route = context["routes"].get(tool_name) or tool_name.split("__", 2)[1:]
        if not tool_name.startswith("mcp__") or not route[1:]:
            raise ValueError(f"{tool_name!r} is not of the form mcp__server__tool")
        call = tools[route[0]][route[1]].raw(params)
        return awaited_text_of(call) if awaits else text_of(call)

    def matching(search: Any) -> Any:
        """Gives the tools that hold any of the words, best first."""
        if context["schemas"] is None:
            raise RuntimeError("tools are listed only for a script that spells out the function's name")
        words = [word.lower() for word in ([search] if isinstance(search, str) else search or [])]

        def score(schema: dict[str, str]) -> int:
            name, description = schema["name"].lower(), schema["description"].lower()
            return sum(2 * (word in name) + (word in description) for word in words)

        return sorted((schema for schema in context["schemas"] if not words or score(schema)), key=score, reverse=True)

    def discover_mcp_tools(search_terms: Any = None, *, search: Any = None) -> object:
        wanted = search_terms.get("search") if hasattr(search_terms, "get") else search_terms
        return given(matching(wanted or search))

    def get_tool_schema(tool_name: str) -> object:
        return given(next((schema for schema in matching(None) if schema["name"] == tool_name), None))

    def search_tools(query: str, limit: int = 10) -> object:
        return given(matching(query.split())[:limit])

    for function in (call_mcp_tool, discover_mcp_tools, get_tool_schema, search_tools):
        scope[function.__name__] = function


_provide(globals())
