"""What all sessions of one server process share. Nothing here imports Streamlit."""
