name: billing
login_by: username
port: 8080
