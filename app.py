"""CBIR Lab's dashboard. Start it with `cbir app`, or with `streamlit run app.py` to host it."""

from pathlib import Path

from cbir_ui.dashboard.application import run_application

run_application(Path(__file__).parent)
