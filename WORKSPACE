workspace(name = "opwright")

load("//third_party:workspace.bzl", "opwright_dependencies")

opwright_dependencies()
