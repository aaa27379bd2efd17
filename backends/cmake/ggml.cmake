# The project around ggml. A vendored tree lacks files that a top-level one needs.
cmake_minimum_required(VERSION 3.19)
project(ggml-harness-build C CXX)

set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

# One folder of libraries that find each other wherever it is copied.
foreach(kind ARCHIVE LIBRARY RUNTIME)
    set(CMAKE_${kind}_OUTPUT_DIRECTORY "${CMAKE_BINARY_DIR}/bin")
endforeach()
set(CMAKE_BUILD_WITH_INSTALL_RPATH ON)
if(APPLE)
    list(PREPEND CMAKE_INSTALL_RPATH "@loader_path")
else()
    list(PREPEND CMAKE_INSTALL_RPATH "$ORIGIN")
endif()

# The variant's flags go after the build type's, whose -O3 would otherwise undo -Ofast or -O1.
string(TOUPPER "${CMAKE_BUILD_TYPE}" build_type)
foreach(language C CXX)
    string(APPEND CMAKE_${language}_FLAGS_${build_type} " ${HARNESS_FLAGS}")
endforeach()

# The same source gives the same bytes in any folder and at any time.
if(NOT MSVC)
    foreach(map "${CMAKE_SOURCE_DIR}/=" "${CMAKE_BINARY_DIR}/=")
        add_compile_options("$<$<COMPILE_LANGUAGE:C,CXX,OBJC,HIP>:-ffile-prefix-map=${map}>")
    endforeach()
endif()
if(MINGW)
    add_link_options(LINKER:--no-insert-timestamp)
endif()

add_subdirectory(ggml)
