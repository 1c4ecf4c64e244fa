// Prints LLVM's tables of Hexagon v67 instructions, one JSON object a line, for describe_hexagon.py.

#include "llvm/MC/MCInstrInfo.h"
#include "llvm/MC/MCInstrItineraries.h"
#include "llvm/MC/MCRegisterInfo.h"
#include "llvm/MC/MCSubtargetInfo.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Support/JSON.h"
#include "llvm/Support/raw_ostream.h"
#include "llvm/TargetParser/Triple.h"

extern "C" void LLVMInitializeHexagonTargetInfo();
extern "C" void LLVMInitializeHexagonTargetMC();

// TableGen's relations between opcodes. No installed header declares them.
namespace llvm::Hexagon {
enum PredSense { PredSense_false, PredSense_true };
int getPredOpcode(uint16_t, PredSense);
int getPredNewOpcode(uint16_t);
int getNewValueOpcode(uint16_t);
} // namespace llvm::Hexagon

using namespace llvm;

int main() {
  LLVMInitializeHexagonTargetInfo();
  LLVMInitializeHexagonTargetMC();
  std::string error;
  Triple triple("hexagon-unknown-linux-musl");
  const Target *target = TargetRegistry::lookupTarget(triple, error);
  const MCInstrInfo *opcodes = target->createMCInstrInfo();
  const MCRegisterInfo *registers = target->createMCRegInfo(triple);
  InstrItineraryData itineraries =
      target->createMCSubtargetInfo(triple, "hexagonv67", "")->getInstrItineraryForCPU("hexagonv67");

  auto name = [&](int opcode) { return opcode < 0 ? StringRef() : opcodes->getName(opcode); };
  auto names = [&](ArrayRef<MCPhysReg> list) {
    json::Array result;
    for (MCPhysReg each : list)
      result.push_back(registers->getName(each));
    return result;
  };

  for (unsigned opcode = 0; opcode < opcodes->getNumOpcodes(); ++opcode) {
    const MCInstrDesc &row = opcodes->get(opcode);
    unsigned itinerary = row.getSchedClass();
    json::Array operands, stages, tied;
    for (unsigned index = 0; index < row.getNumOperands(); ++index) {
      int kind = row.operands()[index].RegClass;
      operands.push_back(kind < 0 ? "" : registers->getRegClassName(&registers->getRegClass(kind)));
      stages.push_back(itineraries.getOperandCycle(itinerary, index).value_or(0));
      if (row.getOperandConstraint(index, MCOI::TIED_TO) >= 0)
        tied.push_back(index);
    }
    bool staged = itineraries.beginStage(itinerary) != itineraries.endStage(itinerary);
    outs() << json::Value(json::Object{
                  {"name", name(opcode)},
                  {"operands", std::move(operands)},
                  {"results", row.getNumDefs()},
                  {"stages", std::move(stages)},
                  {"tied", std::move(tied)},
                  {"units", staged ? itineraries.beginStage(itinerary)->getUnits() : 0},
                  {"reads", names(row.implicit_uses())},
                  {"writes", names(row.implicit_defs())},
                  {"target_flags", row.TSFlags},
                  {"load", row.mayLoad()},
                  {"store", row.mayStore()},
                  {"branch", row.isBranch()},
                  {"call", row.isCall()},
                  {"return", row.isReturn()},
                  {"pseudo", row.isPseudo()},
                  {"side_effects", row.hasUnmodeledSideEffects()},
                  {"if_true", name(Hexagon::getPredOpcode(opcode, Hexagon::PredSense_true))},
                  {"if_false", name(Hexagon::getPredOpcode(opcode, Hexagon::PredSense_false))},
                  {"with_new_predicate", name(Hexagon::getPredNewOpcode(opcode))},
                  {"with_new_value", name(Hexagon::getNewValueOpcode(opcode))},
              })
           << "\n";
  }
}
