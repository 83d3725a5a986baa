apiVersion: 1
providers:
  - name: jrnsync
    type: file
    options:
      path: /etc/dashboards
