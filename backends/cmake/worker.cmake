# The worker, against the finished build in HARNESS_GGML.
cmake_minimum_required(VERSION 3.19)
project(ggml-harness-worker C)

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
find_package(Threads REQUIRED)

file(GLOB sources RELATIVE "${CMAKE_SOURCE_DIR}" *.c)
add_executable(worker ${sources})
target_include_directories(worker SYSTEM PRIVATE "${HARNESS_GGML}/include")
target_link_libraries(worker PRIVATE Threads::Threads ${CMAKE_DL_LIBS})

foreach(name ggml ggml-base)
    find_library(${name}_path ${name} PATHS "${HARNESS_GGML}/lib"
                 NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH REQUIRED)
    target_link_libraries(worker PRIVATE "${${name}_path}")
endforeach()

include("${CMAKE_SOURCE_DIR}/static.cmake" OPTIONAL)

if(EXISTS "${CMAKE_SOURCE_DIR}/loopback/rpc.c")
    add_library(loopback MODULE loopback/rpc.c)
    set_target_properties(loopback PROPERTIES PREFIX "" SUFFIX .plugin)
    target_include_directories(loopback SYSTEM PRIVATE "${HARNESS_GGML}/include")
    target_link_libraries(loopback PRIVATE Threads::Threads "${ggml_path}" "${ggml-base_path}"
                          $<$<PLATFORM_ID:Windows>:ws2_32>)
endif()

if(EXISTS "${CMAKE_SOURCE_DIR}/lavapipe/sleep.c")
    target_sources(worker PRIVATE lavapipe/sleep.c)
    file(WRITE "${CMAKE_BINARY_DIR}/exports" "{ vkGetInstanceProcAddr; };")
    target_link_options(worker PRIVATE "LINKER:--dynamic-list=exports")
endif()

if(NOT MSVC)
    target_link_libraries(worker PRIVATE m)
endif()

if(HARNESS_DENY_WARNINGS AND MSVC)
    target_compile_options(worker PRIVATE /W4 /WX)
elseif(HARNESS_DENY_WARNINGS)
    target_compile_options(worker PRIVATE -Wall -Wextra -Werror)
endif()
