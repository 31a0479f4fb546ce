# A call that fails raises ToolError, which the script may handle.
try:
    tools.tracker.export()
except ToolError as error:
    print(f"{error.tool}: {error.message}")

# Output:
# tracker.export: out of quota
