# The build generates this module from the public headers.

VERSION: str
DECLARATIONS: str
PARAMETERS: dict[str, list[str]]
COMMENTS: dict[str, str]
