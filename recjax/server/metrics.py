"""What /metrics shows. Several workers keep their counts in files of one folder, and each can sum them."""

import os

from prometheus_client import REGISTRY, CollectorRegistry, Counter, Gauge, Histogram, generate_latest, multiprocess

FOLDER_VARIABLE = "PROMETHEUS_MULTIPROC_DIR"

_BUCKETS = (0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5)
_REQUESTS = Counter("recjax_requests", "Requests answered or refused.", ["route", "status"])
_SECONDS = Histogram("recjax_request_seconds", "From a request's headers to its answer.", ["route"], buckets=_BUCKETS)

LOADED = Gauge("recjax_model_loaded_timestamp_seconds", "When the model went into service.", multiprocess_mode="max")
DAMAGED = Gauge("recjax_model_damaged", "1 while the folder's model cannot be loaded.", multiprocess_mode="mostrecent")


def count(route: str, status: int, seconds: float) -> None:
    _REQUESTS.labels(route, status).inc()
    _SECONDS.labels(route).observe(seconds)


def exposition() -> bytes:
    if FOLDER_VARIABLE not in os.environ:
        return generate_latest(REGISTRY)
    multiprocess.MultiProcessCollector(registry := CollectorRegistry())
    return generate_latest(registry)
