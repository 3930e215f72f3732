scale:
  local/A tuned CPU:
    winners:
      - {up_to: 64, export: scale_4}
      - {export: scale_5}
