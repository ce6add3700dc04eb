//! Files as people have them: renamed, packed, cut short, or no trace at all.

use std::io::{self, Cursor, Write};
use std::rc::Rc;

use super::kernels;
use crate::import::{Input, Source, limits};
use crate::run::{Options, Run};
use crate::sample::Simulation;
use crate::testing::{GEMM, bytes_of, file, refusal, report_of, torch};

pub fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::default());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

pub fn zip(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut zip = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in files {
        zip.start_file(*name, zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(bytes).unwrap();
    }
    zip.finish().unwrap().into_inner()
}

pub fn tar(files: &[(&str, &[u8])]) -> Vec<u8> {
    let mut tar = tar::Builder::new(Vec::new());
    for (name, bytes) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(bytes.len() as u64);
        tar.append_data(&mut header, name, *bytes).unwrap();
    }
    tar.into_inner().unwrap()
}

#[test]
fn both_formats_open_from_every_container() {
    let export = bytes_of(&Simulation { steps: 30, launch_us: vec![4.0], ..Simulation::default() }.input().unwrap());
    // One rank has no all-reduce: 8 layers of 10 kernels, and 2 more.
    for (bytes, count) in [(export, 30 * 82), (torch::steady(50).into_bytes(), 50)] {
        let (head, tail) = bytes.split_at(bytes.len() / 3);
        let packed = [
            gzip(&bytes),
            [gzip(head), gzip(tail)].concat(),
            gzip(&gzip(&bytes)),
            zip(&[("run/a", &bytes), ("__MACOSX/run/._a", b"junk")]),
            gzip(&tar(&[("run/a.gz", &gzip(&bytes))])),
        ];
        for report in packed.map(file).map(report_of) {
            assert_eq!(kernels(&report), [count]);
            assert!(!report.trace.partial);
        }
    }
}

#[test]
fn the_ranks_in_an_archive_are_one_run_and_other_files_are_named() {
    let [first, second] = [0, 1].map(|rank| torch::of_rank(rank, 2, [torch::launch(GEMM, 100, 10)]));
    let report =
        report_of(file(zip(&[("1.json", second.as_bytes()), ("notes.txt", b"hello"), ("0.json", first.as_bytes())])));
    assert_eq!(report.analysis.gpus.iter().map(|gpu| gpu.rank).collect::<Vec<_>>(), [Some(0), Some(1)]);
    assert!(report.warns("Left out: `notes.txt`"));
}

#[test]
fn a_cut_archive_gives_what_is_whole_and_says_so() {
    let json = torch::steady(2000);
    for packed in [gzip(json.as_bytes()), tar(&[("a", json.as_bytes())])] {
        let report = report_of(file(&packed[..packed.len() / 2]));
        assert!((500..1500).contains(&kernels(&report)[0]) && report.trace.partial && report.warns("Partial trace"));
    }
}

#[test]
fn a_flipped_bit_that_only_the_checksum_shows_marks_the_trace() {
    let mut packed = gzip(torch::steady(20).as_bytes());
    *packed.iter_mut().nth_back(6).unwrap() ^= 1;
    assert!(report_of(file(packed)).trace.partial);
}

#[test]
fn what_is_no_trace_is_named_with_its_fix() {
    let cases: [(&[u8], &str); 9] = [
        (b"", "is empty"),
        (&[0; 4096], "Run `nsys export` again"),
        (b"hello", "is plain text"),
        (b"\x89PNG\r\n", "is an image"),
        (b"<!doctype html>", "failed download"),
        (b"version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        (b"{\"a\": 1}", "neither `traceEvents`"),
        (b"SQLite format 3\0 and no more", "corrupt or cut short"),
        (b"{\"format_version\": 2, \"metrics\": {}}", "newer Stallscope"),
    ];
    for (bytes, words) in cases {
        assert!(refusal(file(bytes)).contains(words), "{}", refusal(file(bytes)));
    }
    assert!(refusal(file(zip(&[]))).contains("holds no trace"));
}

#[test]
fn nsights_own_format_gets_the_exact_command() {
    let message = refusal(Input::from_bytes("my run.nsys-rep", b"NVIDIA Tegra Profiler Report 2025".to_vec()));
    assert!(
        message.ends_with("nsys export --type sqlite -f true --include-json=true -o 'my run.sqlite' 'my run.nsys-rep'"),
        "{message}"
    );
}

#[test]
fn limits_refuse_by_name() {
    let nested = (0..=limits::ARCHIVE_DEPTH).fold(torch::steady(1).into_bytes(), |bytes, _| gzip(&bytes));
    assert!(refusal(file(nested)).contains("archives nest"));
    let deep = torch::trace([torch::event("kernel", "k", 1, 1, &format!(r#""a": {}"#, "[".repeat(200)))]);
    assert!(refusal(file(deep)).contains("nests more than"));
    let padding = gzip(&vec![0; 1 << 20]).repeat(70);
    assert!(refusal(file([gzip(b"SQLite format 3\0"), padding].concat())).contains("inflates to more than"));
}

#[test]
fn a_file_that_changes_while_it_is_read_is_an_error_and_not_a_partial_report() {
    struct Changing(Vec<u8>);
    impl Source for Changing {
        fn size(&self) -> u64 {
            self.0.size()
        }
        fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
            if offset > self.size() / 2 {
                Err(io::Error::other("NotReadableError"))
            } else {
                self.0.read_at(offset, buffer)
            }
        }
    }
    for bytes in [bytes_of(&Simulation::default().input().unwrap()), torch::steady(2000).into_bytes()] {
        assert!(refusal(Input { name: "a".into(), source: Rc::new(Changing(bytes)) }).contains("drop it again"));
    }
}

#[test]
fn our_own_bundle_opens() {
    let bundle = Run::open(&[file(torch::steady(7))]).unwrap().bundle(&Options::default(), &[]).unwrap();
    assert_eq!(kernels(&report_of(file(bundle.zip().unwrap()))), [7]);
}

#[test]
fn progress_rises_in_small_steps_whatever_the_container() {
    #[derive(Default)]
    struct Watcher(std::cell::RefCell<Vec<f64>>);
    impl crate::import::Host for Watcher {
        fn progress(&self, _: &str, done: f64) {
            self.0.borrow_mut().push(done);
        }
    }
    let export = bytes_of(&Simulation { steps: 300, ..Simulation::default() }.input().unwrap());
    for bytes in [export, torch::steady(40_000).into_bytes()] {
        for packed in [gzip(&bytes), zip(&[("a", &bytes)]), gzip(&tar(&[("a", &bytes)])), bytes] {
            let watcher = Watcher::default();
            Run::open_with(&[file(packed)], &watcher).unwrap();
            let mut seen = watcher.0.take();
            seen.insert(0, 0.0);
            assert!(seen.windows(2).all(|pair| (-1e-12..0.15).contains(&(pair[1] - pair[0]))), "{seen:?}");
        }
    }
}

#[test]
fn an_event_may_take_64_mib_and_no_more() {
    let with_padding = |bytes: usize| {
        let padded = torch::event("cpu_op", "large", 1, 1, &format!(r#""padding": "{}""#, "x".repeat(bytes)));
        file(torch::trace([padded, torch::launch(GEMM, 100, 10)]))
    };
    assert_eq!(kernels(&report_of(with_padding((64 << 20) - 1000))), [1]);
    assert!(refusal(with_padding((64 << 20) + 1000)).contains("one event may take 64 MiB at most"));
}
