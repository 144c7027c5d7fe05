# Serves the exports beside this file with TF Serving: docker compose -f THIS_FILE up
services:
  serving:
    image: tensorflow/serving:2.20.0
    restart: unless-stopped
    command:
      - --model_config_file=/models/models.config
      - --model_config_file_poll_wait_seconds=30
      - --enable_batching=true
      - --batching_parameters_file=/models/batching.config
    volumes:
      - .:/models:ro
    ports: # on this machine only: the server asks nobody who they are
      - "127.0.0.1:8500:8500" # gRPC
      - "127.0.0.1:8501:8501" # REST
