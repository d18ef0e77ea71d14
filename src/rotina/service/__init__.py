"""Every use case, once. The command line, the web page, the MCP server and the Python API all call these."""
