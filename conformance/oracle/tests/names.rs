use ggml_harness_oracle::case::Case;
use ggml_harness_oracle::generate::{Stream, probes};
use ggml_harness_oracle::ops;

#[test]
fn every_drawn_case_reads_back_from_its_name() {
    for op in ops::all() {
        let (stream, cells) = (Stream::new(op, 7), probes(op));
        for (number, probe) in (0..24).zip(cells.iter().cycle().step_by(7)) {
            let case = stream.draw(number, probe);
            assert_eq!(case.to_string().parse::<Case>().unwrap(), case);
        }
    }
}
