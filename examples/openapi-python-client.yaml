# Settings for generating a Python client from /openapi.json; docs/api.md has the commands.
# The generator leaves out a body or a reply whose media type it does not know.
content_type_overrides:
  application/gzip: application/octet-stream
  text/csv: application/octet-stream
  message/rfc822: application/octet-stream
