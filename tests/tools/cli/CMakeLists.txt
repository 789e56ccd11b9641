# The tests here are pytest's; these write bundles for them.
add_executable(actuon_tiny_bundles tiny_bundles.cpp)
actuon_configure(actuon_tiny_bundles)
target_link_libraries(actuon_tiny_bundles PRIVATE actuon_bundle_file actuon_layers_bundle)

add_executable(actuon_traced_bundles traced_bundles.cpp)
actuon_configure(actuon_traced_bundles)
target_link_libraries(actuon_traced_bundles PRIVATE actuon_bundle_file actuon_compiler)
