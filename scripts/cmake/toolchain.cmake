# Compiler flags that every target shares. There is no -march here: a binary runs on any machine of
# its architecture, and vector kernels are chosen at run time.

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CMAKE_COMMAND}" -E env "CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}"
                                  CCACHE_NOHASHDIR=1 "${CCACHE}")
endif()

# Most of a file's compile time goes on standard headers, so all presets but debug compile a library's
# files in batches, which takes a third of the time. A file's private names must therefore be unique
# within its library. The debug preset compiles each file alone, and so finds a missing include.
if(PENSTOCK_SANITIZERS)
  # Nothing is inlined there, so each batch would instrument the same library templates again.
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 32)
else()
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 9)
endif()

# A fused multiply-add would make results depend on the architecture.
add_compile_options(-ffp-contract=off)

# Keeps the checkout's path out of the programs, which also lets ccache serve one checkout from another.
add_compile_options("-fmacro-prefix-map=${PROJECT_SOURCE_DIR}/=")
add_link_options(LINKER:-z,relro,-z,now)

if(PENSTOCK_SANITIZERS)
  add_compile_options(-fsanitize=${PENSTOCK_SANITIZERS} -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${PENSTOCK_SANITIZERS})
endif()
# Checking every use of a pointer takes a third of a sanitized build's time, and AddressSanitizer stops at a bad one
# anyway. So only the libraries that work on raw bytes keep those checks: see penstock_library.
if(PENSTOCK_SANITIZERS MATCHES "undefined")
  set(PENSTOCK_POINTER_CHECKS null,alignment,pointer-overflow,nonnull-attribute)
  add_compile_options(-fno-sanitize=${PENSTOCK_POINTER_CHECKS},vptr,object-size)
endif()
if(PENSTOCK_SANITIZERS STREQUAL "thread")
  # Boost.Asio uses fences, which ThreadSanitizer cannot follow. The engine has none.
  add_compile_options($<$<CXX_COMPILER_ID:GNU>:-Wno-tsan>)
endif()

# Linked by our own targets only, so generated code is spared.
add_library(penstock_warnings INTERFACE)
target_compile_options(penstock_warnings INTERFACE
  -Wall -Wextra -Wshadow -Wnon-virtual-dtor -Wimplicit-fallthrough
  # Designated initialisers leave fields to their defaults on purpose.
  -Wno-missing-field-initializers
  # GCC 12 sees an overlapping copy in "literal" + std::string (its bug 105329).
  $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict>
  $<$<BOOL:${PENSTOCK_WERROR}>:-Werror>)
