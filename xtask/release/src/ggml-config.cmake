# The CMake package of a ggml release archive. It works wherever the archive is unpacked.
#
#   ggml::ggml, ggml::ggml-base   the libraries
#   GGML_BACKEND_DIR              the folder to give to ggml_backend_load_all_from_path(); also a macro
#   GGML_BACKEND_FILES            the plug-ins, which ggml_backend_load_all() finds if they are copied
#                                 beside the program

get_filename_component(GGML_LIB_DIR "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(GGML_INCLUDE_DIR "${GGML_LIB_DIR}/include")
set(GGML_BACKEND_DIR "${GGML_LIB_DIR}")
set(GGML_BACKEND_DL ON)
set(GGML_SHARED_LIB ON)
set(GGML_BACKEND_FILES "@PLUGINS@")
list(TRANSFORM GGML_BACKEND_FILES PREPEND "${GGML_BACKEND_DIR}/")

if(TARGET ggml::ggml)
    return()
endif()

function(_ggml_import name file import_library)
    add_library(ggml::${name} SHARED IMPORTED)
    set_target_properties(ggml::${name} PROPERTIES
        IMPORTED_LOCATION "${GGML_LIB_DIR}/${file}"
        INTERFACE_INCLUDE_DIRECTORIES "${GGML_INCLUDE_DIR}"
        INTERFACE_COMPILE_DEFINITIONS "GGML_SHARED;GGML_BACKEND_DL;GGML_BACKEND_DIR=\"${GGML_BACKEND_DIR}\"")
    if(import_library)
        set_target_properties(ggml::${name} PROPERTIES IMPORTED_IMPLIB "${GGML_LIB_DIR}/${import_library}")
    endif()
endfunction()

_ggml_import(ggml-base @ggml-base@)
_ggml_import(ggml @ggml@)
set_target_properties(ggml::ggml PROPERTIES INTERFACE_LINK_LIBRARIES ggml::ggml-base)
# ggml's own package has this target for the backends that are linked. Plug-ins are not.
add_library(ggml::all INTERFACE IMPORTED)
