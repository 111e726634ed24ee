# What a release and the check of the workflow need from conda-forge.
name: hostdrift
channels: [conda-forge, nodefaults]
dependencies:
  - actionlint
  # The flags that keep a signature out of the public log differ between its versions.
  - cosign=3.0
  - kubernetes-helm
  - shellcheck
  - syft
