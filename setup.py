"""recjax's package metadata."""

import re
from pathlib import Path

from setuptools import find_packages, setup

HERE = Path(__file__).parent

setup(
    name="recjax",
    version=re.findall(r'__version__ = "(.+)"', (HERE / "recjax" / "__init__.py").read_text(encoding="utf-8"))[0],
    description="Explainable recommendation from review text, in JAX and Flax",
    long_description=(HERE / "README.md").read_text(encoding="utf-8"),
    long_description_content_type="text/markdown",
    python_requires=">=3.11",
    packages=find_packages(include=["recjax", "recjax.*"]),
    package_data={"recjax": ["py.typed", "report/templates/*"]},
    entry_points={"console_scripts": ["recjax = recjax.cli.main:main"]},
    install_requires=[
        "absl-py>=1.4",
        "datasets>=3",
        "datasketch>=1.6",
        "fastapi>=0.115",
        "filelock>=3.12",
        "flax>=0.11.2",
        "huggingface-hub>=1",
        "jax>=0.7.2",
        "jaxtyping>=0.2.36",
        "jinja2>=3.1",
        "matplotlib>=3.8",
        "numpy>=2",
        "openpyxl>=3.1",
        "optax>=0.2.8",
        "orjson>=3.9",
        "orbax-checkpoint>=0.11.20",
        "pandas>=2.2",
        "platformdirs>=4",
        "pooch>=1.8",
        "prometheus-client>=0.20",
        "psutil>=5.9",
        "py3langid>=0.3",
        "pyarrow>=20",
        "regex>=2024.4",
        "rich>=13",
        "safetensors>=0.4.3",
        "scikit-learn>=1.5",
        "scipy>=1.15",
        "textblob>=0.18",
        "transformers>=5",
        "uvicorn[standard]>=0.30",
        "vaderSentiment>=3.3.2",
    ],
    extras_require={
        "cuda": ["jax[cuda12]"],
        "tpu": ["jax[tpu]"],
        "k8s": ["jax[k8s]"],
        "dev": [
            "httpx",
            "hypothesis",
            "import-linter",
            "mypy",
            "nbformat",
            "pip",
            "playwright",
            "pytest",
            "pytest-xdist",
            "pytrec-eval-terrier",
            "ruff",
            "setuptools>=70.1",
        ],
    },
)
