//! What `--emit-c` writes, compiled against nothing but ggml.

use std::process::Command;

use crate::run::{Run, run};

fn emitted(case: &str) -> Run {
    run(&format!("replay {case} --no-expectations --emit-c case.c"))
}

/// Runs the command in the program's first lines. Gives its status, and what it printed.
fn outcome(emitted: &Run) -> (Option<i32>, String) {
    let program = emitted.file("case.c");
    let line = program.lines().find_map(|line| line.strip_prefix("//   ")).unwrap();
    assert!(emitted.text.contains(line), "{}", emitted.text);
    let mut shell = Command::new("sh");
    shell.arg("-c").arg(line.replacen(" -x c ", " -Wall -Werror -x c ", 1));
    let output = shell.current_dir(&emitted.folder).env("GGML_NO_BACKTRACE", "1").output().unwrap();
    // Some shells report a signal as a status.
    let status = output.status.code().filter(|&status| status < 128);
    (status, String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[track_caller]
fn gives(case: &str, status: Option<i32>, text: &str) {
    let (got, printed) = outcome(&emitted(case));
    assert!(got == status && printed.contains(text), "{got:?}\n{printed}");
}

#[test]
fn shows_a_wrong_value_an_overwritten_gap_and_an_abort() {
    gives("GELU_QUICK(data=wide)", Some(1), "element 0: got inf, wanted 4587");
    gives("CLAMP(ne=[1,1,1,2],inplace=1,layout_a=gap001)", Some(1), "`a` was overwritten");
    gives("SCALE(type=f16)", None, "fatal error");
}

#[test]
fn passes_where_ggml_is_right() {
    gives("CPY(type_dst=q4_K,ne=[256,2,1,1],layout_a=gap100+off1)", Some(0), "right");
    gives("ROPE(mode=mrope,n_dims=8,sections=[2,1,1,0],n_offs=2,alias=a,threads=2)", Some(0), "right");
    gives("MUL_MAT(type_a=q4_0,m=8,n=3,acc=f32)", Some(0), "right");
    gives("MUL_MAT_ID(type_a=q4_0,m=40,n=9,experts=20,used=2,period=3)", Some(0), "right");
    gives("ggml_quantize_chunk(type=q4_K,ne=[256,2],before=1)", Some(0), "right");
}

#[test]
fn indices_are_held_to_their_order_and_ties_may_go_either_way() {
    gives("ARGSORT(ne=[9,20,3,1],data=ties,period=3,order=desc)", Some(0), "right");
    gives("TOP_K(ne=[9,2,1,1],k=4,data=ties)", Some(0), "right");
    let sort = emitted("ARGSORT(ne=[9,2,1,1],order=asc)");
    let program = sort.file("case.c");
    let repeat = "ggml_backend_tensor_set(memory, (int[]) {3, 3}, (size_t) ((char *) t1->data - (char *) memory->data), 8);";
    for (from, to, complaint) in [
        ("GGML_SORT_ORDER_ASC", "GGML_SORT_ORDER_DESC", "got an index of"),
        (
            "wrong += overwritten_guards();",
            &format!("{repeat} wrong += overwritten_guards();"),
            "is there twice",
        ),
    ] {
        std::fs::write(sort.folder.path().join("case.c"), program.replace(from, to)).unwrap();
        let (status, printed) = outcome(&sort);
        assert!(status == Some(1) && printed.contains(complaint), "{printed}");
    }
}

#[test]
fn a_whole_graph_shows_its_wrong_node() {
    gives("GRAPH(model=llama,type=q4_0)", Some(0), "right");
    gives("GRAPH(model=moe,route=split,drive=decode,pipelined=1,tokens=3,interrupt=5)", Some(0), "right");
    let rewired =
        "GRAPH(model=random,type=q8_0,route=allocator,drive=rewire,nodes=6+8,width=32,seed=3233351784)";
    gives(rewired, Some(1), "pass 1 of 2, node 8 on CPU (MUL)");
}
