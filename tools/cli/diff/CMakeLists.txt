target_sources(actuon_cli PRIVATE
  account.cpp diff.cpp findings.cpp lockstep.cpp stepper.cpp with_backend.cpp with_pytorch.cpp)
