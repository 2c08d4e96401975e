cmake_minimum_required(VERSION 3.21) # the first that knows C17
project(muster VERSION 0.2.0 LANGUAGES C)

option(MUSTER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(MUSTER_FUZZ "Build the libFuzzer targets, which needs Clang" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
# Each new compiler finds new warnings, which must not stop a user's build. CI sets the variable.
option(MUSTER_WERROR "Treat warnings as errors, as a Debug build always does" $ENV{MUSTER_WERROR})
# Assertions guard the promises, so they stay in every build.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g")
set(CMAKE_C_FLAGS_RELEASE "-O2")
set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)

add_compile_definitions(_GNU_SOURCE MUSTER_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wpedantic -Wconversion -Wshadow -Wstrict-prototypes
                    -Wmissing-prototypes -Wformat=2 -Wvla -Wundef)
# Constants are named in enums here, and in C those are plain integers.
add_compile_options($<$<C_COMPILER_ID:Clang>:-Wno-enum-float-conversion>)
if(MUSTER_WERROR OR CMAKE_BUILD_TYPE STREQUAL Debug)
  add_compile_options(-Werror)
endif()
if(MUSTER_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(MUSTER_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

include(GNUInstallDirs)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
# RHEL 8 has these versions or later ones. scripts/test-old-system tries the oldest that it can get.
foreach(least libuv>=1.40 sqlite3>=3.26 libprotobuf-c>=1.3 jansson>=2.11 openssl>=1.1.1
              libpcre2-8>=10.32 libxxhash>=0.8 yaml-0.1>=0.1.7)
  string(REGEX REPLACE ">=.*" "" package ${least})
  pkg_check_modules(${package} REQUIRED IMPORTED_TARGET ${least})
  list(APPEND required_libraries ${${package}_LINK_LIBRARIES})
endforeach()
pkg_check_modules(raft IMPORTED_TARGET raft>=0.15)
# Before glibc 2.34, these are no part of libc.
link_libraries(Threads::Threads rt ${CMAKE_DL_LIBS})

add_subdirectory(src)
add_subdirectory(examples)
add_subdirectory(packaging)
add_subdirectory(python)

enable_testing()
add_subdirectory(tests)
