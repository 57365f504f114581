//! ConvertModel.

use crate::error::{Error, Result};
use crate::files::output::Outputs;
use crate::flags::{Arguments, Command};
use crate::model::Model;
use crate::model::library::is_json;

pub(crate) const CONVERT_MODEL: Command = Command {
    name: "ConvertModel",
    summary: "Convert between ChromHMM's model file and baumwelch's, which ends in .json",
    flags: &[],
    positionals: "inputmodel outputmodel",
    run,
};

fn run(arguments: &Arguments) -> Result<()> {
    let (model, output) = (Model::read(arguments.path(0))?, arguments.path(1));
    if !is_json(output) {
        return model.write(output, &Outputs::new(arguments)?);
    }
    if let Some(index) = model.emissions.iter().position(|&pair| pair == [0.0; 2]) {
        let (state, mark) =
            (index / model.marks.len() + 1, &model.marks[index % model.marks.len()]);
        let text =
            format!("state {state} never saw {mark} measured; every such probability becomes 0.5");
        arguments.console.warning(&text);
    }
    model.for_saving()?.save(output).map_err(|error| Error::Data(error.to_string()))
}
