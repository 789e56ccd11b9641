# Third-party libraries that are compiled into our programs. Distributions have them only as shared
# libraries or only for the build machine, so they come from Debian's source packages.

# actuon_unpack_from_debian(NAME PATH SHA256): actuon_unpack, for PATH of Debian's pool. A release
# moves to the archive once it is no longer supported.
macro(actuon_unpack_from_debian name path sha256)
  actuon_unpack(${name} ${sha256} http://deb.debian.org/debian/pool/main/${path}
    http://archive.debian.org/debian/pool/main/${path})
endmacro()

# actuon_mimalloc(): defines the target of that name, unless ACTUON_MIMALLOC lets it be left out.
function(actuon_mimalloc)
  actuon_unpack_from_debian(mimalloc m/mimalloc/mimalloc_2.0.9+ds.orig.tar.xz
    cbc9d207ff105ad1f0cb739c378076143a6452b8d0624309cea0abfb040e972b)
  if(NOT source AND ACTUON_MIMALLOC STREQUAL "AUTO")
    message(NOTICE "mimalloc is left out until ACTUON_MIMALLOC is set again: ${failure}")
    # Otherwise each later configuration would wait for the network again.
    set_property(CACHE ACTUON_MIMALLOC PROPERTY VALUE OFF)
    return()
  elseif(NOT source)
    message(FATAL_ERROR "${failure}")
  endif()
  add_library(actuon_mimalloc STATIC ${source}/src/static.c)
  target_include_directories(actuon_mimalloc SYSTEM PUBLIC ${source}/include)
  target_compile_definitions(actuon_mimalloc PRIVATE NDEBUG MI_STATIC_LIB)
  # Any other model of thread-local storage may itself call malloc.
  target_compile_options(actuon_mimalloc PRIVATE -w -ftls-model=initial-exec -ffunction-sections)
  target_link_libraries(actuon_mimalloc PUBLIC Threads::Threads)
endfunction()

# actuon_lz4(): defines the target of that name.
function(actuon_lz4)
  actuon_unpack_from_debian(lz4 l/lz4/lz4_1.9.4.orig.tar.gz
    0b0e3aa07c8c063ddf40b082bdf7e37a1562bda40a0ff5272957f3e987e0e54b)
  if(NOT source)
    message(FATAL_ERROR "${failure}")
  endif()
  add_library(actuon_lz4 STATIC ${source}/lib/lz4.c)
  target_include_directories(actuon_lz4 SYSTEM PUBLIC ${source}/lib)
endfunction()
