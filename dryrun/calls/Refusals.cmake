# Turns the lists in this folder into weak functions that fail by name. A definition in api/ takes
# the place of its weak twin, so supporting a call needs no change here.

# Each library, with its status for "not supported". cuRAND, cuFile and NVSHMEM have none, and get
# one for a failed start.
set(pinscope_refusal_statuses
  driver=801 nvml=3 cublas=15 cudnn=3000 nccl=5 cupti=27 cufft=16 curand=203 cusolver=9
  cusparse=10 cufile=5001 nvshmem=3)

# Writes the functions to SOURCE. Variants for per-thread default streams are the plain call under
# another name, and go to the linker script ALIASES.
function(pinscope_write_refusals source aliases)
  set(functions "#include \"dryrun/api/refusal.h\"\n\nusing namespace pinscope::dryrun;\n\n")
  set(assignments "")
  foreach(entry runtime= ${pinscope_refusal_statuses})
    string(REGEX MATCH "(.*)=(.*)" entry ${entry})
    set(listing ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/${CMAKE_MATCH_1}.txt)
    set(status "${CMAKE_MATCH_2}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${listing})
    file(READ ${listing} text)
    string(REGEX MATCHALL "[A-Za-z0-9_]+" names "${text}")
    foreach(name IN LISTS names)
      if(name MATCHES "(.*)_pt(ds|sz)$")
        string(APPEND assignments "${name} = ${CMAKE_MATCH_1};\n")
      elseif(status)
        string(APPEND functions
          "extern \"C\" [[gnu::weak]] int ${name}() { return refuse(__func__, ${status}); }\n")
      else()
        string(APPEND functions
          "extern \"C\" [[gnu::weak]] int ${name}() { return refuse_in_runtime(__func__); }\n")
      endif()
    endforeach()
  endforeach()
  file(CONFIGURE OUTPUT ${source} CONTENT "${functions}" @ONLY)
  file(CONFIGURE OUTPUT ${aliases} CONTENT "${assignments}" @ONLY)
endfunction()
