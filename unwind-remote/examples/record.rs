//! A whole profiler: `cargo run --release --example record -- COMMAND` writes `profile.svg`.

#[cfg(target_os = "linux")]
fn main() -> Result<(), Box<dyn std::error::Error>> {
    use unwind_remote::Recorder;
    use unwind_remote::unwind_profile::{Format, Profile, Unit};

    let mut words = std::env::args().skip(1);
    let program = words.next().ok_or("usage: record COMMAND [ARGUMENT...]")?;
    let mut profile = Profile::new(&program).with_unit(Unit::CpuNanoseconds);
    let mut command = std::process::Command::new(program);
    let (mut child, summary) =
        Recorder::new().record_command(command.args(words), |stack| stack.add_to(&mut profile))?;
    child.wait()?;
    summary.warnings().iter().for_each(|warning| eprintln!("warning: {warning}"));
    profile.save(Format::Svg, "profile.svg")?;
    eprintln!("wrote {} samples to profile.svg", profile.sample_count());
    Ok(())
}

#[cfg(not(target_os = "linux"))]
fn main() {
    eprintln!("recording needs Linux");
}
