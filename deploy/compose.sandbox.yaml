# Turns the bash tool on: add -f deploy/compose.sandbox.yaml after -f deploy/compose.yaml.
# bubblewrap makes namespaces and mounts /proc, which Docker's defaults forbid. This weakens the workers' container.
services:
  worker:
    security_opt: [seccomp=unconfined, apparmor=unconfined, systempaths=unconfined]
