"""The operator's log: JSON lines for a collector, aligned text for a terminal."""

import logging
import sys
from enum import StrEnum
from logging.handlers import RotatingFileHandler

import structlog
from structlog.typing import EventDict, Processor


class Level(StrEnum):
    DEBUG = "debug"
    INFO = "info"
    WARNING = "warning"
    ERROR = "error"


class Encoder(StrEnum):
    JSON = "json"
    CONSOLE = "console"


def configure(
    level: Level, encoder: Encoder | None = None, file: str = "", file_encoder: Encoder = Encoder.JSON
) -> None:
    """Sends the log to standard error, and to `file` if given. Raises OSError if that cannot be written."""
    common: list[Processor] = [
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso", utc=True),
        structlog.processors.format_exc_info,
        *([_copy_to(file, _renderer(file_encoder, colours=False))] if file else []),
    ]
    is_terminal = sys.stderr.isatty()
    render = _renderer(encoder or (Encoder.CONSOLE if is_terminal else Encoder.JSON), colours=is_terminal)
    structlog.configure(
        processors=[*common, render],
        wrapper_class=structlog.make_filtering_bound_logger(level.value),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    # Libraries log through the standard module, and their lines must have the same form.
    handler = logging.StreamHandler(sys.stderr)
    processors = [structlog.stdlib.ProcessorFormatter.remove_processors_meta, render]
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(foreign_pre_chain=common, processors=processors))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)


def _renderer(encoder: Encoder, colours: bool) -> Processor:
    if encoder is Encoder.JSON:
        return structlog.processors.JSONRenderer()
    return structlog.dev.ConsoleRenderer(colors=colours, exception_formatter=structlog.dev.plain_traceback)


def _copy_to(path: str, render: Processor) -> Processor:
    handler = RotatingFileHandler(path, maxBytes=100 * 2**20, backupCount=3, encoding="utf-8")

    def copy(logger: object, name: str, entry: EventDict) -> EventDict:
        public = {key: value for key, value in entry.items() if not key.startswith("_")}
        handler.handle(logging.makeLogRecord({"msg": render(logger, name, public)}))
        return entry

    return copy
