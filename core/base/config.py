"""Settings, read from arguments, then the environment, then `scoregraph.toml`."""

import functools
import os
import tomllib
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    field_validator,
)
from pydantic_settings import (
    BaseSettings,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
    TomlConfigSettingsSource,
)

from scoregraph.core.base.errors import InputError, describe

_VARIABLE_PREFIXES = ("SCOREGRAPH_", "OPENAI_", "XDG_", "HOME")


class ModelSettings(BaseModel):
    """One `[models.NAME]` table. The fields are described in docs/settings.md."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    id: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    headers: dict[str, SecretStr] = {}
    headers_env: dict[str, str] = {}
    small: bool | None = None
    tool_calls: bool | None = None
    context_tokens: PositiveInt | None = None
    reasoning_tokens: int | None = Field(default=None, ge=0)
    omit: list[str] = []
    extra_body: dict[str, Any] = {}
    timeout: PositiveFloat | None = None
    attempts: PositiveInt = 3
    concurrency: PositiveInt | None = None
    requests_per_minute: PositiveFloat | None = None
    share_prompts: bool = False  # has no effect; settings files may still have it
    input_price: float = Field(default=0, ge=0)
    output_price: float = Field(default=0, ge=0)


class AnalystSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    private: list[str] = []
    schema_only: bool = False
    turns: int = Field(default=12, ge=2, le=40)


class SecretarySettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    auto_clarify: bool = False
    auto_dispatch: bool = False


class PublisherSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    site: Path | None = None
    webhook_url: str | None = Field(default=None, repr=False)
    webhook_secret: SecretStr | None = None
    banned: list[str] = []
    most_words: PositiveInt = 3000
    daily_cap: PositiveInt = 10


class ServiceSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    concurrency: PositiveInt = 200
    run_seconds: PositiveFloat = 3600
    drain_seconds: PositiveFloat = 60
    body_bytes: PositiveInt = 1_000_000
    upload_bytes: PositiveInt = 200_000_000
    requests_per_minute: PositiveInt = 12_000
    queued_runs: PositiveInt = 10_000


class AlertSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    webhook_url: SecretStr | None = None
    minutes: PositiveFloat = 15
    least_tasks: PositiveInt = 5
    response_seconds: PositiveFloat = 3
    tool_failures: PositiveFloat = 0.05
    token_rise: PositiveFloat = 0.5
    abandoned: PositiveFloat = 0.1


class Settings(BaseSettings):
    """Where data is stored and which models are used.

    Keyword arguments override `SCOREGRAPH_*` environment variables, which override
    `scoregraph.toml` in the current folder.

    Attributes:
        home: The folder for the private servers, downloads and other data.
        database_url: The URL of your own Postgres. By default, a private one is started.
        model: The model behind `context.model`. By default `local` or, with a `base_url`, that
            server's only model.
        strong_model: The model behind `context.strong_model`. By default, `model`.
        embedding_model: The model that embeds memories. By default, a local one that reads
            English. `local-multilingual`, in the `images` extra, reads other languages too.
        fallback_models: Models to try, in order, when a model is unavailable.
        base_url: The URL of an OpenAI-compatible server. Also read from `OPENAI_BASE_URL`.
        api_key: That server's key. Also read from `OPENAI_API_KEY`.
        models: Settings for individual models, by name.
        plugins: Plugins for every agent: installed names, or paths of `.monty` scripts.
        traces: Whether to emit OpenTelemetry spans.
        audit_days: How long to keep the audit log of a run that has ended for good. By default,
            for ever.
        service: The limits of the HTTP service and its workers.
        alerts: The thresholds and webhook for alerts.
        analyst: Settings of the `analyst` and `report` agents.
        secretary: Settings of the `secretary` agent.
        publisher: Settings of the `publisher` agent.

    Raises:
        InputError: If a setting is invalid or unknown, or `scoregraph.toml` is not valid TOML.
    """

    model_config = SettingsConfigDict(
        env_prefix="SCOREGRAPH_",
        env_ignore_empty=True,
        env_nested_delimiter="__",
        toml_file="scoregraph.toml",
        extra="forbid",
        frozen=True,
    )

    home: Path = Field(default_factory=lambda: user_data_path("scoregraph"))
    database_url: SecretStr | None = None
    model: str | None = None
    strong_model: str | None = None
    embedding_model: str | None = None
    fallback_models: list[str] = []
    base_url: str | None = None
    api_key: SecretStr | None = None
    models: dict[str, ModelSettings] = {}
    plugins: list[str] = []
    traces: bool = False
    audit_days: float | None = Field(default=None, gt=0, le=36_500)
    service: ServiceSettings = ServiceSettings()
    alerts: AlertSettings = AlertSettings()
    analyst: AnalystSettings = AnalystSettings()
    secretary: SecretarySettings = SecretarySettings()
    publisher: PublisherSettings = PublisherSettings()

    def __init__(self, **values: Any) -> None:
        try:
            super().__init__(**values)
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"scoregraph.toml is not valid TOML: {error}") from None
        except (ValidationError, SettingsError) as error:
            raise InputError(f"Bad setting. {describe(error)}") from None

    @field_validator("home")
    @classmethod
    def _absolute(cls, home: Path) -> Path:
        return home.expanduser().absolute()

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        openai = InitSettingsSource(settings_cls, _OpenAIVariables().model_dump(exclude_none=True))
        return init_settings, env_settings, openai, TomlConfigSettingsSource(settings_cls)


def cached_settings() -> Settings:
    """Return `Settings()`, which is slow to build, cached until its variables or file change."""
    variables = [
        (name, os.environ.get(name))
        for name in os.environ
        if name.upper().startswith(_VARIABLE_PREFIXES)
    ]
    file = Path("scoregraph.toml").absolute()
    return _settings_for(file, file.is_file() and file.read_bytes(), *variables)


@functools.lru_cache(1)
def _settings_for(*_: object) -> Settings:
    return Settings()


class _OpenAIVariables(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="OPENAI_", env_ignore_empty=True)

    base_url: str | None = None
    api_key: SecretStr | None = None
