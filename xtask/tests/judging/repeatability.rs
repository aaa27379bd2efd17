use std::collections::BTreeSet;

use crate::run::run;

fn cases(options: &str) -> BTreeSet<String> {
    let listed = run(&format!("conform --cases 6000 --list-cases cases {options}")).gave(0, "Passed");
    listed.file("cases").lines().map(str::to_owned).collect()
}

#[test]
fn jobs_filters_and_shards_choose_among_the_same_cases() {
    let all = cases("-o CLAMP,CONT,XIELU -j 1");
    let with = |text: &str| all.iter().filter(|line| line.contains(text)).cloned().collect::<BTreeSet<_>>();
    assert!(all.len() > 300 && !with("\twrong\t").is_empty());

    assert_eq!(cases("-o XIELU,CONT,CLAMP -j 3"), all);
    assert_eq!(cases("-o XIELU"), with("\tXIELU("));
    assert_eq!(cases("-o CLAMP,CONT,XIELU -p type=f16"), with("(type=f16"));
    let shards = [1, 2].map(|index| cases(&format!("-o CLAMP,CONT,XIELU --shard {index}/2")));
    assert_eq!(&shards[0] | &shards[1], all);
    assert!(shards.iter().all(|shard| shard.len() * 3 > all.len()));
    assert_ne!(cases("-o XIELU --seed 2"), with("\tXIELU("));
}
