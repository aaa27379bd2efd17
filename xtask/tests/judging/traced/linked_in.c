// Holds the text by which a statically linked ggml is known.
#include <stdio.h>

int main(void) {
    return puts("ggml_new_object") < 0;
}
