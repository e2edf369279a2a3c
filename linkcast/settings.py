"""All settings: a TOML file, overridden by `LINKCAST_*` variables."""

import os
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, Field, ValidationError, model_validator
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
)

from diagnoser.settings import GicSettings
from forecaster.linkprediction.settings import LinkPredictionSettings
from forecaster.settings import RgcnSettings
from graphstore.settings import DatabaseSettings, RetentionSettings
from ingest.clients import KafkaSettings
from ingest.settings import IngestSettings, Source
from linkcast.api.settings import AlertmanagerSettings, ApiSettings
from linkcast.errors import UsageError
from netmodel.limits import CongestionSettings
from netmodel.settings import DAY, HOUR, MINUTE, Duration, Period, Section, format_duration

Model = TypeVar("Model", bound=BaseModel)
NATIVE_TOPICS = ("topology", "interfaces", "flows", "probes", "maintenance")


class ForecastSettings(Section):
    every: Period | None = None  # default: step
    horizon: Period = Field(6 * HOUR, le=14 * DAY)
    quantile: float | None = Field(None, gt=0, lt=1)  # default: the point of least relative error


class TrainingSettings(Section):
    every: Period = DAY
    window: Period = Field(14 * DAY, le=400 * DAY)
    cooldown: Duration = 6 * HOUR  # between trainings that drift or a failure asks for
    nice: int = Field(10, ge=0, le=19)  # 10 leaves the trainer a tenth of a contested core


class ProbeSettings(Section):
    round: Period | None = None  # default: step


class ScoreSettings(Section):
    every: Period = 30 * MINUTE  # one forecast is kept for scoring in each such period
    window: Period = DAY
    floor_bps: float = Field(1e6, gt=0)


class AlertSettings(Section):
    stale_after: Period | None = None  # default: 4 steps
    resolve_after: Duration | None = None  # default: 2 steps


class HealthSettings(Section):
    host: str = "127.0.0.1"
    port: int = Field(8781, ge=0, le=65_535)
    stall_after: Period = 5 * MINUTE  # a loop that has not come round for this long is stuck


class ViewSettings(Section):
    history: Duration = 7 * DAY  # of loads in the SQL views, up to training.window


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="LINKCAST_", env_nested_delimiter="__", frozen=True, hide_input_in_errors=True
    )

    step: Period = 5 * MINUTE
    grace: Duration | None = None  # default: a fifth of step
    kafka: KafkaSettings = KafkaSettings()
    sources: tuple[Source, ...] = ()
    ingest: IngestSettings = IngestSettings()
    database: DatabaseSettings = Field(default_factory=DatabaseSettings)
    retention: RetentionSettings = RetentionSettings()
    forecast: ForecastSettings = ForecastSettings()
    training: TrainingSettings = TrainingSettings()
    rgcn: RgcnSettings = RgcnSettings()
    probes: ProbeSettings = ProbeSettings()
    gic: GicSettings = GicSettings()
    link_prediction: LinkPredictionSettings = LinkPredictionSettings()
    congestion: CongestionSettings = CongestionSettings()
    scores: ScoreSettings = ScoreSettings()
    alerts: AlertSettings = AlertSettings()
    health: HealthSettings = HealthSettings()
    views: ViewSettings = ViewSettings()
    api: ApiSettings = ApiSettings()
    alertmanager: AlertmanagerSettings = AlertmanagerSettings()

    @property
    def probe_round(self) -> int:
        return self.probes.round or self.step

    @property
    def forecast_every(self) -> int:
        return self.forecast.every or self.step

    @property
    def horizon_bins(self) -> int:
        return self.bins(self.forecast.horizon)

    @property
    def stale_bins(self) -> int:
        return self.bins(self.alerts.stale_after or 4 * self.step)

    @property
    def resolve_after(self) -> int:
        return 2 * self.step if self.alerts.resolve_after is None else self.alerts.resolve_after

    @property
    def all_sources(self) -> list[Source]:
        """The native topics, and the configured ones, which can give those another format."""
        native = [Source(topic=self.kafka.topic(n), format=f"native-{n}") for n in NATIVE_TOPICS]
        return list({source.topic: source for source in (*native, *self.sources)}.values())

    @property
    def view_span(self) -> int:
        """How much history the jobs read."""
        recent = (self.stale_bins + 2) * self.step + self.congestion.lasting
        return max(self.training.window, recent)

    def bins(self, seconds: float) -> int:
        """How many steps it takes to span this long."""
        return -int(-seconds // self.step)

    def grace_for(self, period: int) -> float:
        """How long after a boundary the run of a job with this period starts."""
        return min(period, self.step) / 5 if self.grace is None else self.grace

    @model_validator(mode="after")
    def _periods_fit(self) -> Self:
        step = format_duration(self.step)
        if DAY % self.step:
            raise ValueError(f"step ({step}) must divide a day")
        if self.step % self.probe_round:
            raise ValueError(f"probes.round must divide step ({step})")
        if self.forecast_every % self.step:
            raise ValueError(f"forecast.every must be a multiple of step ({step})")
        if self.training.window < 24 * self.step:
            raise ValueError(f"training.window must be at least 24 steps of {step}")
        return self

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        credentials = InitSettingsSource(settings_cls, _credentials(settings_cls.model_fields))
        return env_settings, credentials, init_settings


def _credentials(tables: Collection[str]) -> dict[str, Any]:
    """Each file such as `kafka.password` in systemd's credentials folder holds that setting."""
    found: dict[str, Any] = {}
    folder = os.environ.get("CREDENTIALS_DIRECTORY")
    for path in Path(folder).iterdir() if folder else ():
        table, _, key = path.name.partition(".")
        if table in tables and (value := path.read_text("utf-8-sig").strip("\r\n")):
            found.setdefault(table, {})[key] = value
    return found


def load(path: Path | None) -> Settings:
    return read_toml(path, Settings)


def read_toml(path: Path | None, model: type[Model]) -> Model:
    try:
        given: dict[str, Any] = tomllib.loads(path.read_text("utf-8-sig")) if path else {}
        return model(**given)
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise UsageError(f"{path} is not TOML in UTF-8: {error}") from error
    except ValidationError as error:
        problems = "\n".join(map(_describe, error.errors()))
        raise UsageError(f"in {path or 'the LINKCAST_* variables'}:\n{problems}") from None


def _describe(problem: Any) -> str:
    unknown = problem["type"] == "extra_forbidden"
    message = "no such setting" if unknown else problem["msg"].removeprefix("Value error, ")
    return "  " + ": ".join(filter(None, (".".join(map(str, problem["loc"])), message)))
