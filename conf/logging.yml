# Set both levels to INFO to see each node and dataset as Kedro handles it.
version: 1
disable_existing_loggers: false
formatters:
  plain:
    format: "%(levelname)s %(name)s: %(message)s"
handlers:
  console:
    class: logging.StreamHandler
    formatter: plain
loggers:
  freq_shortcuts:
    level: ERROR
root:
  level: ERROR
  handlers: [console]
