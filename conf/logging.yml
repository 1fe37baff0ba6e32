# Set the levels to INFO to see each node and dataset as Kedro handles it.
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
  kedro.pipeline.node:
    level: CRITICAL  # it would repeat each error
root:
  level: ERROR
  handlers: [console]
